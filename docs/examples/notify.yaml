# Posts trouble to a chat channel. Name it in a workflow's `alert`, or for all: `downbeat config alert notify`.
label: Tell the team
variables:
  message: A test of the alert.
nodes:
  n_start:
    type: start
  n_post:
    type: http
    config:
      # The webhook's address is a secret: give its last part as DOWNBEAT_SECRET_CHAT_HOOK.
      url: https://chat.example.com/hooks/{{ secrets.CHAT_HOOK | safe }}
      # Chats read `<…>` as a mention or a link, and an error can quote anything.
      json:
        text: "{{ message | replace('&', '&amp;') | replace('<', '&lt;') | replace('>', '&gt;') }}"
    retry: {attempts: 5, delay: 10s, backoff: exponential}
