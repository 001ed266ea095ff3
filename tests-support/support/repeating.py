"""Records every write that a test makes, so that it can send them all again after a recovery."""

from counterfoil.common.messages.topics import FROM_BANK, Subscription


class Repeater:
    subscription = Subscription("repeater", f"^{FROM_BANK}$")

    def __init__(self):
        # Each request's service, path and body, and each message from the bank.
        self.requests, self.messages = [], []

    def watch(self, line):
        line.bank.transport.attach(self)
        for service in ("ledger", "payments", "customers"):

            async def note(response, service=service):
                request = response.request
                if request.method == "POST" and b'"id"' in request.content and response.is_success:
                    self.requests.append((service, request.url.path, request.content))

            line.bank.clients[service].event_hooks["response"].append(note)

    async def deliver(self, records):
        self.messages += records

    async def repeat(self, line):
        """By path, the status of each repeat that was not answered as one."""
        others, headers = {}, {"content-type": "application/json", "Prefer": "wait=0"}
        for service, path, body in self.requests:
            response = await line.bank.clients[service].post(path, content=body, headers=headers)
            if response.status_code not in (200, 202):
                others[path] = response.status_code, response.text
        await line.bank.transport.publish(self.messages)
        return others
