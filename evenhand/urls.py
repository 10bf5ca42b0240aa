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

handler400 = "surveys.taking.errors.bad_request"
handler403 = "surveys.taking.errors.forbidden"
handler404 = "surveys.taking.errors.not_found"
handler500 = "surveys.taking.errors.server_error"
