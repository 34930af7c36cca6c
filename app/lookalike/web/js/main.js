// Each part of the page draws itself from the state in the URL, and listens for the events in core/events.js.

import { emit } from "./core/events.js";
import { askForKey, isLocked } from "./key.js";
import "./frame.js";
import "./intake.js";
import "./search/subject.js";
import "./search/label.js";
import "./search/examples.js";
import "./search/words.js";
import "./search/colors.js";
import "./search/methods.js";
import "./search/filter-form.js";
import "./search/filter-chips.js";
import "./search/grouping.js";
import "./search/curl.js";
import "./detail/detail.js";
import "./manage/duplicates.js";
import "./manage/uploads.js";
import "./manage/folders.js";
import "./manage/failures.js";
import "./search/results.js"; // last: it scrolls back to its place once the rest has its height

if (isLocked()) askForKey();
else emit("navigate", { returning: false });
