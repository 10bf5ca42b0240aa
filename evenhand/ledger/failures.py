"""Why a call failed in words, for pages and for the reason that a run pauses."""

REASONS = {
    "rate_limit": "The provider's rate limit was reached",
    "server_error": "The provider had an error",
    "timeout": "No reply came in time",
    "network": "The provider could not be reached",
    "empty": "The reply was empty",
    "malformed": "The reply could not be read",
    "truncated": "The reply reached its token cap",
    "input_cut": "The server read only part of the prompt",
    "moderation": "The provider's moderation blocked it",
    "rejected": "The provider rejected the request",
    "not_found": "The model or its address was not found",
    "bad_key": "The API key is missing or was refused",
    "no_credit": "The account is out of credit",
    "region": "The model is not available in this region",
    "bad_setting": "One of the model's settings cannot be used",
    "refused": "The model refused",
    "length": "The response was too long or too short",
    "invalid_verdict": "The judge's answer was not valid",
    "handler_error": "Evenhand failed while handling the call",
}
