"""The probit model with correlated noise."""
