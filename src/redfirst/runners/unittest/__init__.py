"""The runner for `python -m unittest` and for Django's `manage.py test`."""
