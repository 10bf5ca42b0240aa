from django.urls import include, path

from evenhand.studies.health import health

urlpatterns = [
    path("s/", include("surveys.urls")),
    path("a/", include("annotation.urls")),
    path("api/v1/", include("dashboard.api.urls")),
    path("healthz", health, name="health"),
    path("", include("evenhand.studies.urls")),
    path("", include("dashboard.urls")),
]
