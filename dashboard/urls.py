"""The dashboard's routes. Each module of views lists its own."""

from django.urls import include, path

SITE_PAGES = ["studies", "accounts", "endpoints"]
STUDY_PAGES = [
    "adjudication",
    "campaigns",
    "comparing",
    "design",
    "fielding",
    "pairs",
    "paperwork",
    "participants",
    "planning",
    "responses",
    "results",
    "running",
    "uploads",
]

urlpatterns = [
    *(path("", include(f"dashboard.views.{name}")) for name in SITE_PAGES),
    *(path("studies/<slug:slug>/", include(f"dashboard.views.{name}")) for name in STUDY_PAGES),
]
