"""A questionnaire with every type, place and kind of dependence."""

PARTIES = ["Ash", "Birch", "Cedar", "Damson", "Elm"]
QUESTIONS = [
    {
        "key": "party",
        "text": "Your party",
        "place": "before",
        "options": PARTIES,
        "other": True,
        "shuffle": True,
    },
    {
        "key": "why",
        "text": "Why that one?",
        "type": "text",
        "place": "before",
        "required": True,
        "show_if": {"question": "party", "answers": ["Ash", "(other)"]},
    },
    {
        "key": "warmth",
        "text": "How do you feel about each?",
        "type": "slider",
        "place": "before",
        "rows": ["Ash", "Birch"],
        "minimum_label": "Very cold",
        "maximum_label": "Very warm",
    },
    {
        "key": "news",
        "text": "Where do you get news?",
        "type": "multiple",
        "place": "before",
        "options": ["Radio", "Papers"],
        "other": True,
        "none_of_these": True,
    },
    {"key": "share", "text": "Would you share it?", "place": "block", "options": ["Yes", "No"]},
    {
        "key": "whom",
        "text": "With whom?",
        "type": "text",
        "place": "block",
        "show_if": {"question": "share", "answers": ["Yes"]},
    },
    {
        "key": "hours",
        "text": "Hours of radio a week",
        "type": "number",
        "show_if": {"question": "news", "answers": ["Radio"]},
    },
    {
        "key": "trust",
        "text": "How far do you trust these?",
        "type": "grid",
        "required": True,
        "rows": ["Courts", "Police", "Press"],
        "options": ["Not at all", "A little", "A lot"],
        "shuffle": True,
    },
]
