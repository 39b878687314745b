"""Drives the page as a person would, and stands in for the server where a test needs a particular reply."""

from playwright.sync_api import expect

PANES = {"documents": "Documents", "conversation": "Conversation", "viewer": "Evidence"}


class Visitor:
    def __init__(self, page, address):
        self.page, self.address = page, address
        self.input, self.turns = page.locator("#message"), page.locator(".turn")
        self.own, self.refusals = page.locator("#own-list li"), page.locator("#refusals .note")
        self.reading, self.marks = page.locator("#reading"), page.locator("#viewer mark")

    def arrive(self):
        self.page.goto(self.address)
        expect(self.page.locator(".first-step")).to_be_visible()
        return self

    def show(self, pane):
        if self.page.locator("#panes").is_visible():
            self.page.locator("#panes").get_by_text(PANES[pane]).click()

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def pick(self, files):
        """`files` holds text or bytes, by name."""
        self.show("documents")
        contents = {name: content.encode() if isinstance(content, str) else content for name, content in files.items()}
        picked = [{"name": name, "mimeType": "", "buffer": content} for name, content in contents.items()]
        self.page.set_input_files("#files", picked)

    def paste(self, text):
        self.show("documents")
        self.page.fill("#pasted", text)
        self.button("Add text").click()

    def say(self, message):
        self.input.fill(message)
        self.input.press("Enter")

    def ask(self, message):
        """Says it and waits for the answer. Gives the request's body."""
        with self.page.expect_request("**/api/chat") as request:
            self.say(message)
        expect(self.turns.last.locator(".answer")).to_be_visible()
        return request.value.post_data_json

    def hold(self, path):
        """Requests to the endpoint hang."""
        self.page.route(f"**/api/{path}", lambda route: None)

    def release(self, path):
        self.page.unroute(f"**/api/{path}")

    def be_answered(self, *answers):
        """The server gives these in turn. Like the real one, it keeps a history while a rule is undecided."""
        waiting = list(answers)

        def reply(route):
            body, answer = route.request.post_data_json, waiting.pop(0)
            state = {"question": body["message"], "history": [], "scenario": ""}
            last = body["state"]
            if last and last["answer"].get("decision", "") in ("inquire", None) and not body["message"].endswith("?"):
                exchange = {"question": last["answer"]["text"], "answer": body["message"]}
                state = last | {"history": [*last["history"], exchange]}
            route.fulfill(json={"answer": answer, "notes": [], "state": state | {"answer": answer}, "left_out": []})

        self.page.route("**/api/chat", reply)

    def colours(self):
        """Of each piece of text, and of what lies behind it."""
        return self.page.evaluate("""() => {
            const behind = (node) => {
                const colour = getComputedStyle(node).backgroundColor;
                return colour === "rgba(0, 0, 0, 0)" ? behind(node.parentElement) : colour;
            };
            const hasText = (node) => [...node.childNodes].some((child) => child.data?.trim());
            const nodes = [...document.querySelectorAll("body *")].filter(hasText);
            return nodes.map((node) => [getComputedStyle(node).color, behind(node)]);
        }""")

    def scrolls_sideways(self):
        return self.page.evaluate(
            "[document.documentElement, ...document.querySelectorAll('.pane')].some(e => e.scrollWidth > e.clientWidth)"
        )


def answer(text, *evidence, **more):
    return {"id": "chat", "text": text, "score": 0.62, "answered": True, "evidence": list(evidence)} | more


def quoted(document, text, quote, page=None):
    start = text.index(quote)
    return {"document": document, "text": quote, "start": start, "end": start + len(quote), "page": page}


def node(kind, state, *parts, text="", asked=False):
    return {"kind": kind, "state": state, "text": text, "asked": asked, "parts": list(parts)}
