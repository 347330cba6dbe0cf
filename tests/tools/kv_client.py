"""A minimal Redis client, which returns replies as raw bytes."""


def encode_request(*words):
    words = [word if isinstance(word, bytes) else str(word).encode() for word in words]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)


class Client:
    def __init__(self, test, server):
        self.socket = test.connect(server)
        self.replies = self.socket.makefile("rb")
        test.addCleanup(self.replies.close)

    def read_reply(self):
        """Returns the raw bytes of the next reply, which are empty once the server has closed."""
        line = self.replies.readline()
        count = int(line[1:]) if line[:1] in (b"$", b"*") else -1
        if line[:1] == b"$" and count >= 0:
            return line + self.replies.read(count + 2)
        return line + b"".join(self.read_reply() for _ in range(count))

    def send_command(self, *words):
        self.socket.sendall(encode_request(*words))
        return self.read_reply()

    def exchange_requests(self, request):
        """Returns all replies to `request`, after any published messages that preceded them."""
        self.socket.sendall(request + encode_request("PING", "end of exchange"))
        replies = []
        while (reply := self.read_reply()) and not reply.endswith(b"end of exchange\r\n"):
            replies.append(reply)
        return replies + ([] if reply else ["closed"])
