"""Observations and the river -> incidents, their sources and arrivals, and surveys."""
