// Wrong on purpose: it takes an empty title, and keeps the books only in memory.
const [form, menu] = ["form", "select"].map((tag) => document.querySelector(tag));
let books = [];

function save(book) {
  books = [...books.filter((other) => other.title !== book.title), book];
  draw();
}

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
  save({ title: form.book.value, finished: false });
  form.reset();
};
menu.onchange = draw;
draw();
