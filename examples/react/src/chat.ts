import { Chat } from "@ai-sdk/react";
import {
  DefaultChatTransport,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
  type UIMessage,
} from "ai";

type Metadata = {
  usage?: Record<"input" | "output", { value?: number }>;
  error?: { kind: string; message: string };
};
type Outcome = { call: string; name: string; outcome: string; output: unknown };
export type Message = UIMessage<Metadata, { outcome: Outcome }>;

const api = `${import.meta.env.VITE_PAWL_URL ?? "http://127.0.0.1:8080"}/v1/chat`;
const headers = { Authorization: "Bearer guest", "Pawl-Chat-Features": "reset-step" };

const transport = new DefaultChatTransport<Message>({
  api,
  headers,
  // The server has the conversation, so only the last message is sent.
  prepareSendMessagesRequest: ({ id, messages, trigger, messageId, body }) => ({
    body: { ...body, id, trigger, messageId, messages: messages.slice(-1) },
  }),
  prepareReconnectToStreamRequest: ({ id, requestMetadata: run }) => ({
    api: `${api}/${id}/stream?run=${run ?? ""}`,
  }),
});

export function openChat(id: string) {
  const chat: Chat<Message> = new Chat({
    id,
    transport,
    sendAutomaticallyWhen: (state) =>
      lastAssistantMessageIsCompleteWithApprovalResponses(state) || lastAssistantMessageIsCompleteWithToolCalls(state),
    onToolCall: ({ toolCall }) => void runTool(chat, toolCall.toolName, toolCall.toolCallId),
  });
  return chat;
}

const tools: Record<string, () => Promise<unknown>> = {
  time_zone: async () => Intl.DateTimeFormat().resolvedOptions().timeZone,
  clipboard: () => navigator.clipboard.readText(),
};

async function runTool(chat: Chat<Message>, tool: string, toolCallId: string) {
  try {
    await chat.addToolOutput({ tool, toolCallId, output: await tools[tool]() });
  } catch (error) {
    await chat.addToolOutput({ tool, toolCallId, state: "output-error", errorText: String(error) });
  }
}

// Shows what the server has, and follows a run under way. With `last`, it does so only if the server
// has a later message, or if an approval that the page shows has been decided elsewhere.
export async function refresh(chat: Chat<Message>, last = "") {
  const before = chat.messages;
  const calls = before.flatMap(({ parts }) => parts.filter(isToolUIPart));
  const asked = calls.flatMap((call) => (call.state === "approval-requested" ? call.approval.id : [])).join(" ");
  const response = await fetch(`${api}/${chat.id}/messages?${new URLSearchParams({ last, asked })}`, { headers });
  if (!response.ok) throw new Error(await response.text());
  if (response.status === 204) return;
  const { messages, running }: { messages: Message[]; running?: string } = await response.json();
  if (chat.messages !== before) return; // the user has written meanwhile
  chat.messages = messages.filter(({ id }) => id !== running); // its stream has all of that one
  if (running) await chat.resumeStream({ metadata: running });
}

// The stream then ends by itself. chat.stop() would only disconnect, and leave the run going.
export const stop = (chat: Chat<Message>) => fetch(`${api}/${chat.id}/stop`, { method: "POST", headers });

// With `last`, the server refuses if another tab has changed the conversation.
export const regenerate = (chat: Chat<Message>, confirm?: string) =>
  chat.regenerate({ body: { last: chat.lastMessage?.id, confirm } });

// A refusal is JSON. Any other error has only a message.
export function problemOf(error: Error): { kind?: string; message: string; digest?: string } {
  try {
    return JSON.parse(error.message).error ?? error;
  } catch {
    return error;
  }
}
