"""What Envoy sends a processor, and the body in a reply."""

from extproc.transport import ext_proc_pb2 as pb


def headers(side, fields, end=False):
    values = [pb.HeaderValue(key=name, raw_value=value.encode()) for name, value in fields.items()]
    message = pb.HttpHeaders(headers=pb.HeaderMap(headers=values), end_of_stream=end)
    return pb.ProcessingRequest(**{f"{side}_headers": message})


def body(side, data, end=False):
    return pb.ProcessingRequest(**{f"{side}_body": pb.HttpBody(body=data, end_of_stream=end)})


def chunk(reply):
    streamed = getattr(reply, reply.WhichOneof("response")).response.body_mutation.streamed_response
    return streamed.body, streamed.end_of_stream
