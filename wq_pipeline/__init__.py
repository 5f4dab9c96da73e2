"""Water-quality forecasts, limit warnings and pollution-source reports for a river basin."""

import os

# Idle threads spin between operations. Beside a busy process, such as the sensor's run, that makes training up to
# ten times slower, and numpy's matrices here are too small to gain from threads. Both must be set before they load.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
