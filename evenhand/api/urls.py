from django.urls import include, path, re_path
from django.views.generic import RedirectView

from evenhand.api import answers, base, comparing, evidence, openapi, ratings, results, runs, studies, units

app_name = "api"
IN_A_STUDY = [
    path("", studies.OneStudy.as_view(), name="study"),
    path("pilot/", studies.Pilot.as_view(), name="pilot"),
    path("open/", studies.Open.as_view(), name="open"),
    path("pause/", studies.Pause.as_view(), name="pause"),
    path("close/", studies.Close.as_view(), name="close"),
    path("runs/", runs.Runs.as_view(), name="runs"),
    path("runs/estimate/", runs.Estimate.as_view(), name="estimate-run"),
    path("runs/start/", runs.Start.as_view(), name="start-run"),
    path("runs/pause/", runs.Pause.as_view(), name="pause-run"),
    path("runs/operations/<slug:id>/", runs.RunOperation.as_view(), name="run-operation"),
    path("responses/", evidence.Responses.as_view(), name="responses"),
    path("verdicts/", evidence.Verdicts.as_view(), name="verdicts"),
    path("ratings/", ratings.Ratings.as_view(), name="ratings"),
    path("votes/", ratings.Votes.as_view(), name="votes"),
    path("answers/", answers.Answers.as_view(), name="answers"),
    path("labels/", evidence.Labels.as_view(), name="labels"),
    path("units/", units.Units.as_view(), name="units"),
    path("judge-labels/", units.JudgeLabels.as_view(), name="judge-labels"),
    path("human-labels/", units.HumanLabels.as_view(), name="human-labels"),
    path("final-labels/", units.FinalLabels.as_view(), name="final-labels"),
    path("results/", results.Results.as_view(), name="results"),
    path("results/<slug:id>/", results.OneResult.as_view(), name="result"),
    path("compare/", comparing.Compare.as_view(), name="compare"),
    path("exports/", results.Exports.as_view(), name="exports"),
    path("exports/<slug:id>/", results.OneExport.as_view(), name="export"),
    path("exports/<slug:id>/download/", results.Download.as_view(), name="download"),
]
urlpatterns = [
    path("", RedirectView.as_view(pattern_name="api:docs"), name="root"),
    path("docs/", openapi.docs, name="docs"),
    path("schema/", openapi.schema, name="schema"),
    path("studies/", studies.Studies.as_view(), name="studies"),
    path("studies/<slug:slug>/", include(IN_A_STUDY)),
    # Only paths that end in a slash, so that the others are still redirected to one.
    re_path(r"^[\s\S]*/$", base.no_such_route, name="no-such-route"),
]
