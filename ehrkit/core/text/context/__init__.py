"""What a note says of each thing that it names, after ConText (Harkema et al. 2009).

`words` cuts the text, `phrases` finds terms and cues in it, `lines` and `statements` say where one
thought ends, `sections` and `scopes` say what each cue governs, `assertions` and `relatives` choose
the status, and `mentions` joins them up.
"""
