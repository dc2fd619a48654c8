export default { server: { proxy: { "/books": "http://127.0.0.1:8080" } } };
