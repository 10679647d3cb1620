"""`pack`: moves feature rows so that training reads fewer of them. It cannot change a result."""
