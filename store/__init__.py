"""Migrations and saved queries, shipped as `designloop.sqlfiles`."""
