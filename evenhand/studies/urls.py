from django.urls import path

from evenhand.studies import views

urlpatterns = [
    path("sign-in/", views.sign_in, name="sign-in"),
    path("sign-in/<str:token>/", views.sign_in_by_link, name="sign-in-link"),
    path("sign-out/", views.sign_out, name="sign-out"),
    path("set-up/<str:token>/", views.follow_invitation, {"kind": "set-up"}, name="set-up"),
    path("join/<str:token>/", views.follow_invitation, {"kind": "invitation"}, name="invitation"),
    path("reset/<str:token>/", views.reset_by_link, name="reset-password"),
]
