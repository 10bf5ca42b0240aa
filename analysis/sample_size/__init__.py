"""Plans how many participants a stored approval study needs, and rehearses it with simulated ones."""
