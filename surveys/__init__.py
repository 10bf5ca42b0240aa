"""An approval study's participants: how they are recruited, what they are asked and what they answer."""
