"""One HTTP exchange as a state machine: events in, commands out, no sockets.

An `Exchange` has two legs, the request and the response. Each passes its body, collects it, or guards it as
a stream. The transport feeds the legs, carries out what appears in `Exchange.commands`, and runs the jobs.
"""
