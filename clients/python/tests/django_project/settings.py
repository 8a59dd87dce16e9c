"""A Django project for test_django.py, which adds the manual's view and migration."""

import json
import os

if os.environ["DRIVER"] == "pymysql":
    import pymysql

    pymysql.install_as_MySQLdb()

SECRET_KEY = "for tests"
INSTALLED_APPS = ["shop"]
ROOT_URLCONF = "shop.urls"
DATABASES = {"default": {"ENGINE": "django.db.backends.mysql", **json.loads(os.environ["DATABASE"])}}
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
