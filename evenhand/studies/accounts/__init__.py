"""How people get an account, sign in, and are given a role."""
