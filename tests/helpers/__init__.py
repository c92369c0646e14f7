"""Factories, file writers and drivers shared by the tests."""
