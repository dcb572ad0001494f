// The search would take the dashes of a flag, or the colon of a prefix, as operators of its own.
// A plus makes it require a word.
const plain = (query) => query.replace(/--[\w-]+/g, (flag) => flag.replace(/-+/g, " +")).replaceAll(":", " ").trim();
const post = Worker.prototype.postMessage;
Worker.prototype.postMessage = function (message) {
  post.call(this, typeof message.data === "string" ? { ...message, data: plain(message.data) } : message);
};
