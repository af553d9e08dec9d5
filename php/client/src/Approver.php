<?php

declare(strict_types=1);

namespace Runctl;

/** Who may answer a pause, or retry a failed message. */
enum Approver: string
{
    /** The session's owner, from a page, or anyone with an API key. */
    case Owner = 'owner';
    /** Only a caller with an API key, such as the site's staff. */
    case Operator = 'operator';
}
