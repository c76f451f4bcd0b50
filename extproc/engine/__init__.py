"""Run controls over text and merge their verdicts.

A `Plan` sorts an agent's controls into a `Panel` for each kind of text. A `Review` is one exchange's record.
`texts` guards whole texts as `Case`s; `stream` guards a stream through one `Window` for each channel.
Slow work is never awaited here: a generator yields it as a job, and goes on when the job is done.
"""
