<?php

declare(strict_types=1);

require __DIR__ . '/../visitor.php';

Demo\visitor();
$importMap = json_encode(['imports' => ['runctl' => Demo\publicUrl() . '/runctl.js']], JSON_HEX_TAG);

?>
<!doctype html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <title>runctl chat demo</title>
  <link rel="icon" href="data:,">
  <link rel="stylesheet" href="chat.css">
  <script type="importmap"><?= $importMap ?></script>
  <script type="module" src="chat.js"></script>
</head>
<body>
  <main>
    <header>
      <h1>runctl <span>chat demo</span></h1>
      <p id="status" role="status">Connecting</p>
    </header>

    <div id="log" role="log" aria-label="Conversation" tabindex="0">
      <p class="intro">
        An echo stands in for the model. Begin with <b>delete</b> to be asked for an approval, or with <b>fail</b> to
        see a retry. Reload or open more tabs at any time.
      </p>
      <div id="turns"></div>
    </div>

    <ol id="outbox" aria-label="Messages that are not answered yet"></ol>

    <p id="error" role="alert"></p>

    <form id="composer">
      <textarea id="message" rows="1" aria-label="Message" placeholder="Say something" autofocus></textarea>
      <button id="cancel" type="button" aria-keyshortcuts="Escape" disabled>Cancel <kbd>Esc</kbd></button>
      <button id="send" class="primary" disabled>Send</button>
    </form>
  </main>

  <template id="turn">
    <article>
      <p class="user"></p>
      <p class="reply"></p>
      <div class="approval" role="group" aria-label="Approval">
        <p></p>
        <button class="approve primary">Approve</button>
        <button class="refuse">Refuse</button>
      </div>
      <p class="note"></p>
    </article>
  </template>

  <template id="row">
    <li>
      <span class="label"></span>
      <span class="text"></span>
      <button class="retry">Retry</button>
      <button class="withdraw">Withdraw</button>
    </li>
  </template>
</body>
</html>
