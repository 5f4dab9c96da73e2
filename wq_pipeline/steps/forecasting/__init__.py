"""The 4-hour series -> model versions, champions and forecasts; tuning and the study."""
