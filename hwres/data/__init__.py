"""Users' tables and the built-in tasks, as the arrays that models are trained and run on."""
