"""The floor: a grpc.aio processor that sends every message back unchanged.

python -m benchmarks.echo ADDRESS
"""

import sys
from collections.abc import AsyncIterator
from typing import Any

import grpc
import uvloop

from extproc.transport.ext_proc_pb2 import DESCRIPTOR, ProcessingRequest, ProcessingResponse


async def process(messages: AsyncIterator[ProcessingRequest], _context: Any) -> AsyncIterator[ProcessingResponse]:
    async for message in messages:
        kind = message.WhichOneof("request")
        reply = ProcessingResponse()
        if kind.endswith("body"):
            body = getattr(message, kind)
            streamed = getattr(reply, kind).response.body_mutation.streamed_response
            streamed.body = body.body
            streamed.end_of_stream = body.end_of_stream
        else:
            getattr(reply, kind).SetInParent()
        yield reply


async def serve(address: str) -> None:
    method = grpc.stream_stream_rpc_method_handler(
        process, ProcessingRequest.FromString, ProcessingResponse.SerializeToString
    )
    service = DESCRIPTOR.services_by_name["ExternalProcessor"].full_name
    server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler(service, {"Process": method})])
    server.add_insecure_port(address)
    await server.start()
    await server.wait_for_termination()


if __name__ == "__main__":
    uvloop.run(serve(sys.argv[1]))
