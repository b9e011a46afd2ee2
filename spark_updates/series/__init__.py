"""Sorts runs into series, and finds where their speed changed."""
