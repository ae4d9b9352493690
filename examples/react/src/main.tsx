import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { App } from "./App";
import { openChat, refresh } from "./chat";
import "./style.css";

// The address names the chat, so a reload or a second tab shows the same one.
location.hash ||= crypto.randomUUID();
addEventListener("hashchange", (event) => new URL(event.oldURL).hash && location.reload());
const chat = openChat(`guest:${location.hash.slice(1)}`);
void refresh(chat).catch(reportError);

createRoot(document.getElementById("root")!).render(
  <StrictMode>
    <App chat={chat} />
  </StrictMode>,
);
