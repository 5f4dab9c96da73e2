"""landing/ -> the archive -> readings -> observations -> the SQL models."""
