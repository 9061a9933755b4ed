"""The verbs: each command is one function here."""
