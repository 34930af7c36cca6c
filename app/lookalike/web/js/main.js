// Each part of the page draws itself from the state in the URL, and listens for the events in core/events.js.

import { startNavigating } from "./core/state.js";
import { askForKey, isLocked } from "./session.js";
import "./header.js";
import "./drop.js";
import "./search/picture.js";
import "./search/colors.js";
import "./search/methods.js";
import "./search/filters.js";
import "./search/toolbar.js";
import "./detail/detail.js";
import "./explore.js";
import "./duplicates/view.js";
import "./manage/uploads.js";
import "./manage/indexing.js";
import "./manage/collection.js";
import "./search/results.js"; // last: it scrolls back to its place once the rest has its height

if (isLocked()) askForKey();
else startNavigating();
