from django.urls import path

from surveys.taking import views

urlpatterns = [
    path("<slug:slug>/", views.enter, name="survey"),
    path("<slug:slug>/p/<slug:token>/", views.take, name="survey-page"),
    path("<slug:slug>/p/<slug:token>/withdraw/", views.withdraw, name="survey-withdrawal"),
]
