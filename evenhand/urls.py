from django.urls import include, path

from evenhand.server.health import health

urlpatterns = [
    path("s/", include("surveys.urls")),
    path("a/", include("annotation.urls")),
    path("api/v1/", include("evenhand.api.urls")),
    path("healthz", health, name="health"),
    path("", include("evenhand.studies.accounts.pages")),
    path("", include("dashboard.urls")),
]
