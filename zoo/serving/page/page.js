// All text enters the page as text nodes, never as markup.
const byId = (id) => document.getElementById(id);
let uploaded = [];
let unread = [];
let state = null;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

async function post(path, body) {
  const response = await fetch(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
  const result = await response.json();
  if (!response.ok) throw new Error(result.detail);
  return result;
}

async function busyWith(work) {
  byId("problem").textContent = "";
  byId("send").disabled = true;
  try {
    await work();
  } catch (error) {
    byId("problem").textContent = error.message;
  } finally {
    byId("send").disabled = false;
  }
}

function base64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

const place = (name, page) => (page ? `${name}, page ${page}` : name);

function markedSource(source, evidence) {
  // Offsets count code points, and a JavaScript string does not.
  const letters = Array.from(source.text);
  const view = element("div", "source");
  let done = 0;
  for (const { start, end } of evidence.toSorted((a, b) => a.start - b.start)) {
    view.append(letters.slice(done, start).join(""), element("mark", "", letters.slice(start, end).join("")));
    done = end;
  }
  view.append(letters.slice(done).join(""));
  return view;
}

function showSources(documents, evidence) {
  byId("sources").replaceChildren();
  for (const source of documents) {
    const own = evidence.filter((item) => item.document === source.name && item.page === source.page);
    if (!own.length) continue;
    const view = markedSource(source, own);
    byId("sources").append(element("h3", "", place(source.name, source.page)), view);
    view.scrollTop = view.querySelector("mark").offsetTop - view.offsetTop - 40;
  }
}

function showLeftOut(lines) {
  byId("left-out").replaceChildren(...lines.map((line) => element("li", "", `Left out ${line}`)));
}

function showTurn(message, { answer, notes }) {
  const verdict = answer.answered ? answer.text : `No answer found. Best guess: ${answer.text}`;
  const quotes = answer.evidence.map((item) =>
    element("blockquote", "", item.text, element("small", "", place(item.document, item.page))),
  );
  byId("turns").append(
    element(
      "div",
      "turn",
      element("p", "", message),
      element("p", "answer", verdict),
      element("small", "", `score ${answer.score.toFixed(2)}`),
      ...quotes,
      ...notes.map((note) => element("p", "", note)),
    ),
  );
}

byId("files").addEventListener("change", () =>
  busyWith(async () => {
    uploaded = [];
    unread = [];
    for (const file of byId("files").files) {
      try {
        const pages = await post("api/extract", { name: file.name, content: await base64(file) });
        uploaded.push(...pages);
        unread.push(...pages.flatMap((page) => page.warnings.map((warning) => `${file.name}: ${warning}`)));
      } catch (error) {
        // One bad file must not cost the others.
        unread.push(error.message.startsWith(file.name) ? error.message : `${file.name}: ${error.message}`);
      }
    }
    showLeftOut(unread);
  }),
);

byId("form").addEventListener("submit", (event) => {
  event.preventDefault();
  busyWith(async () => {
    const [message, text] = [byId("message").value, byId("pasted").value];
    const documents = [...(text.trim() ? [{ name: "pasted text", text, page: null }] : []), ...uploaded];
    const reply = await post("api/chat", { message, documents, state });
    state = reply.state;
    showTurn(message, reply);
    showLeftOut([...unread, ...reply.left_out]);
    showSources(documents, reply.answer.evidence);
    byId("message").value = "";
  });
});

byId("reset").addEventListener("click", () => {
  state = null;
  for (const id of ["turns", "sources", "problem"]) byId(id).replaceChildren();
});
