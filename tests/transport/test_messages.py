import pytest

from extproc.exchange.commands import Side
from extproc.transport import messages
from extproc.transport.ext_proc_pb2 import ProcessingResponse


@pytest.mark.parametrize("side", Side)
@pytest.mark.parametrize("end", [False, True])
def test_a_chunks_envelope_is_what_protobuf_reads(side, end):
    for size in (*range(140), *range(16_360, 16_390), 3 << 20):
        data = b"x" * size
        reply = ProcessingResponse.FromString(
            messages.chunk_reply(side, data, end, messages.metadata_part("a", "b", ""))
        )
        chunk = getattr(reply, f"{side.name.lower()}_body").response.body_mutation.streamed_response
        assert (chunk.body, chunk.end_of_stream, reply.dynamic_metadata["guardrails"]["agent"]) == (data, end, "b")
