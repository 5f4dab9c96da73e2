"""Readings and forecasts -> what the duty desk gets: warnings, episodes, messages and pages."""
