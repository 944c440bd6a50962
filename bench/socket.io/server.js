// The Socket.IO server that the benchmark compares with. It believes any name, and stores nothing.
import { createServer } from "node:http";
import { Server } from "socket.io";

const http = createServer();
const io = new Server(http, { transports: ["websocket"], perMessageDeflate: false });
/** @type {Map<string, import("socket.io").Socket>} */
const users = new Map();

// Its guide to performance advises dropping the first request, which is otherwise kept.
io.engine.on("connection", (/** @type {{request: unknown}} */ raw) => {
  raw.request = null;
});

io.on("connection", (socket) => {
  const { user, room } = socket.handshake.auth;
  users.set(user, socket);
  if (room) socket.join(room);
  socket.on("user", (to, body, answer) => {
    users.get(to)?.emit("message", user, body);
    answer();
  });
  socket.on("room", (to, body, answer) => {
    socket.to(to).emit("message", user, body);
    answer();
  });
});

http.listen(Number(process.argv[2]), "127.0.0.1");
