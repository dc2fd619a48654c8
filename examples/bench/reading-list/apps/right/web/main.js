const [form, menu] = ["form", "select"].map((tag) => document.querySelector(tag));
let books = [];

async function ask(options) {
  books = await (await fetch("/books", options)).json();
  draw();
}

const save = (book) => ask({ method: "PUT", body: JSON.stringify(book) });

function draw() {
  const shown = menu.value.toLowerCase();
  document.querySelector("[role=status]").textContent = `Showing ${shown} books`;
  const wanted = books.filter((book) => shown === "all" || book.finished === (shown === "finished"));
  document.querySelector("#books").replaceChildren(...wanted.map(row));
}

function row(book) {
  const [item, button] = ["li", "button"].map((tag) => document.createElement(tag));
  button.textContent = "Finish";
  button.onclick = () => save({ ...book, finished: true });
  item.append(`${book.title} `, book.finished ? "(Finished)" : button);
  return item;
}

form.onsubmit = (event) => {
  event.preventDefault();
  const title = form.book.value.trim();
  document.querySelector("[role=alert]").textContent = title ? "" : "Enter a title";
  if (title) save({ title, finished: false });
  form.reset();
};
menu.onchange = draw;
ask();
