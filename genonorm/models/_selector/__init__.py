"""The correlated probit and its parts."""
