"""The types of question. Each says how it is drawn, read, stored and simulated, so a page only lists them."""
