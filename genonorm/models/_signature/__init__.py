"""Predictors that are made to travel to other cohorts."""
