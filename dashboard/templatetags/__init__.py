"""The tags and filters of the dashboard's templates."""
