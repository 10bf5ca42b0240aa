"""The REST API. Every URLconf loads it, so pandas is imported only inside functions."""
