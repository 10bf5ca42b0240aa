"""Production settings, which are the only ones. docs/commands.md lists the variables."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ
from django.utils.functional import lazy
from platformdirs import user_data_path

from evenhand.errors import InputError
from evenhand.home import stored_secret

PACKAGE = Path(__file__).resolve().parent
# A wheel carries templates/ and static/ inside the package; a checkout has them beside it.
ASSETS = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent
DATA_HOME = Path(os.environ.get("EVENHAND_HOME") or user_data_path("evenhand")).expanduser().resolve()
# Arrow's own allocator keeps what it has freed, which Python and NumPy then cannot use.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")

DEBUG = False
_key = os.environ.get("EVENHAND_SECRET_KEY")
if _key and (len(_key) < 50 or len(set(_key)) < 10 or _key.startswith("django-insecure-")):
    raise InputError(
        "EVENHAND_SECRET_KEY is too easy to guess. "
        "Give 50 or more random characters, such as `openssl rand -hex 32` prints."
    )
# Lazy, so that a command which signs nothing creates no home.
SECRET_KEY = _key or lazy(stored_secret, str)(DATA_HOME)

PUBLIC_URL = (os.environ.get("EVENHAND_PUBLIC_URL") or "http://127.0.0.1:8000").rstrip("/")
_public = urlsplit(PUBLIC_URL)
if _public.scheme not in ("http", "https") or not _public.hostname or _public.path:
    raise InputError(f"EVENHAND_PUBLIC_URL is {PUBLIC_URL!r}. Write it like https://survey.example.org")
ALLOWED_HOSTS = [_public.hostname, "127.0.0.1", "localhost", "[::1]"]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _public.scheme == "https"
if SECURE_SSL_REDIRECT:
    # The server speaks no TLS itself, so an https address means that a proxy is in front.
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_HOST = _public.netloc
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
# HSTS for subdomains, and preloading it into browsers, would bind sites that are not ours.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
# Addresses hold tokens. `no-referrer` would make browsers send `Origin: null`, which fails the CSRF check.
SECURE_REFERRER_POLICY = "same-origin"
# Cookies ignore ports, so the usual names would clash with other local Django sites.
SESSION_COOKIE_NAME = "evenhand_session"
CSRF_COOKIE_NAME = "evenhand_csrf"
CSRF_FAILURE_VIEW = "surveys.taking.errors.csrf_failure"

_database: dict[str, Any] = {"ENGINE": "django.db.backends.sqlite3", "NAME": DATA_HOME / "evenhand.sqlite3"}
if _url := os.environ.get("EVENHAND_DATABASE_URL"):
    _database = environ.Env.db_url_config(_url)
if _database.get("ENGINE") == "django.db.backends.sqlite3":
    _database["OPTIONS"] = {
        # With the defaults, simultaneous writers fail at once instead of queueing.
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON",
    }
elif _database.get("ENGINE") != "django.db.backends.postgresql":
    raise InputError("EVENHAND_DATABASE_URL must begin with sqlite:// or postgres://.")
elif not _key:
    raise InputError("With PostgreSQL, set EVENHAND_SECRET_KEY to a long random text that all servers share.")
else:
    _database["ENGINE"] = "evenhand.studies.postgresql"
    _database["CONN_HEALTH_CHECKS"] = True
    # Keepalives free a thread whose server has vanished without a word.
    _patience = {"connect_timeout": 5, "keepalives_idle": 15, "keepalives_interval": 5, "keepalives_count": 3}
    _database["OPTIONS"] = {**_patience, **_database.get("OPTIONS", {})}
# Each thread keeps one connection. Threads are few, so there is no pool for anyone to wait on.
DATABASES = {"default": {"CONN_MAX_AGE": None, **_database}}
BROKER_URL = os.environ.get("EVENHAND_BROKER_URL", "")
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    # Only for its static files. REST framework is not listed, so that commands need not import it.
    "drf_spectacular_sidecar",
    "evenhand.studies",
    "generation",
    "surveys",
    "annotation",
    "analysis",
    "dashboard",
]
MIDDLEWARE = [
    "evenhand.server.health.behind_proxy",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "evenhand.server.content_policy.with_content_policy",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "evenhand.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
FILE_UPLOAD_HANDLERS = [
    "django.core.files.uploadhandler.MemoryFileUploadHandler",
    "evenhand.server.upload_handler.NamelessUploadHandler",
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]
STORAGES = {"staticfiles": {"BACKEND": "evenhand.server.static_files.Storage"}}
WHITENOISE_USE_FINDERS = True

# By dotted name, so that the ledger imports nothing from the apps above it.
OPERATION_HANDLERS = {
    "report": "analysis.operations.build_report",
    "export": "analysis.operations.build_export",
    "privacy": "analysis.operations.check_privacy",
    "roster": "evenhand.api.ratings.build_roster",
    "estimate": "evenhand.workflow.running.estimate",
    "start": "evenhand.workflow.running.start",
    "upload": "dashboard.uploads.importing.import_upload",
    "reconcile": "dashboard.uploads.importing.reconcile_upload",
    "plan": "analysis.sample_size.plan.build_plan",
    "simulate": "analysis.sample_size.rehearsal.run_rehearsal",
}

AUTH_USER_MODEL = "studies.User"
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
LOGIN_URL = "sign-in"

API_REQUESTS_A_MINUTE = 600
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "evenhand.api.requests.BearerAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_THROTTLE_CLASSES": ["evenhand.api.requests.UserThrottle"],
    "DEFAULT_PARSER_CLASSES": ["evenhand.api.requests.JsonParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_SCHEMA_CLASS": "evenhand.api.openapi.Schema",
    "EXCEPTION_HANDLER": "evenhand.api.base.explain_error",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Evenhand API",
    "VERSION": "1",
    "DESCRIPTION": (
        "Rows have the columns of the exports, with `null` for an empty cell. A list comes in pages: follow "
        "`next` until it is `null`. Long work answers 202 until it is done.\n\n"
        "If you are signed in, **Try it out** acts as you, on your real studies."
    ),
    "SORT_OPERATIONS": False,
    "COMPONENT_SPLIT_PATCH": False,
    "POSTPROCESSING_HOOKS": [],  # Leaves each enum in its field, where it needs no name.
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
}

TIME_ZONE = "UTC"
USE_I18N = False  # A survey's words follow its study, and not the request: see evenhand/spec/languages.py.

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "filters": {"redact": {"()": "evenhand.log_filter.Redact"}},
    "formatters": {"plain": {"format": "{asctime} {levelname} {message}", "style": "{"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain", "filters": ["redact"]}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django": {"level": "ERROR"}},
}
