import { useChat, type Chat } from "@ai-sdk/react";
import { getToolName, isToolUIPart } from "ai";
import { useEffect, type SubmitEvent } from "react";
import { problemOf, refresh, regenerate, stop, type Message } from "./chat";

type Props = { chat: Chat<Message> };

export function App({ chat }: Props) {
  const { messages, status, error } = useChat({ chat });

  // Another tab, or the outcome of a detached call, can add to a chat that is idle here.
  useEffect(() => {
    if (status !== "ready") return;
    const timer = setInterval(() => refresh(chat, chat.lastMessage?.id).catch(reportError), 2000);
    return () => clearInterval(timer);
  }, [chat, status]);

  async function send(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    const form = event.currentTarget;
    const files = new DataTransfer(); // a copy, since the form is about to be cleared
    for (const file of form.photos.files) files.items.add(file);
    const text: string = form.text.value;
    form.reset();
    await chat.sendMessage({ text, files: files.files });
  }

  const busy = status === "submitted" || status === "streaming";
  return (
    <main data-status={status}>
      <h1>Shop assistant</h1>
      {messages.map(({ id, role, parts, metadata }) => (
        <article key={id} className={role}>
          {parts.map((part, i) => <Part key={i} chat={chat} part={part} />)}
          {metadata?.error && <p><em>Ended early: {metadata.error.kind}</em></p>}
          {metadata?.usage?.output.value !== undefined && <small>{metadata.usage.output.value} tokens</small>}
        </article>
      ))}
      {error && <Problem chat={chat} error={error} />}
      <form onSubmit={send}>
        <input name="text" aria-label="Message" placeholder="Try: refund, time, clipboard, report or story" autoComplete="off" required />
        <input name="photos" aria-label="Photos" type="file" accept="image/*" multiple />
        <button disabled={busy}>Send</button>
        <button type="button" disabled={status !== "streaming"} onClick={() => stop(chat)}>Stop</button>
        <button type="button" disabled={busy || messages.length === 0} onClick={() => regenerate(chat)}>Regenerate</button>
      </form>
    </main>
  );
}

function Part({ chat, part }: Props & { part: Message["parts"][number] }) {
  if (part.type === "text" || part.type === "reasoning") return <p className={part.type}>{part.text}</p>;
  if (part.type === "file") return <img src={part.url} alt={part.filename ?? "An attachment"} />;
  if (part.type === "data-outcome") return <p className="call">{part.data.name} has ended: {JSON.stringify(part.data.output)}</p>;
  if (!isToolUIPart(part)) return null;
  return (
    <p className="call">
      <code>{getToolName(part)} {JSON.stringify(part.input)}</code>{" "}
      {part.state === "output-available" && JSON.stringify(part.output)}
      {part.state === "output-error" && part.errorText}
      {part.state === "output-denied" && "Denied"}
      {part.state === "approval-requested" && (
        <>
          <button onClick={() => chat.addToolApprovalResponse({ id: part.approval.id, approved: true })}>Approve</button>
          <button onClick={() => chat.addToolApprovalResponse({ id: part.approval.id, approved: false })}>Deny</button>
        </>
      )}
    </p>
  );
}

function Problem({ chat, error }: Props & { error: Error }) {
  const { kind, message, digest } = problemOf(error);
  async function catchUp() {
    chat.clearError();
    await refresh(chat);
  }
  return (
    <p role="alert">
      {kind === "unconfirmed" ? "What the tools did will not be undone." : message}
      {kind === "unconfirmed" && <button onClick={() => regenerate(chat, digest)}>Go on</button>}
      <button onClick={catchUp}>Show the latest</button>
    </p>
  );
}
