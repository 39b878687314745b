// Starts the page. `state/` holds what it knows, `views/` draws that, and `lib/` serves both.
import { connect } from "./state/server.js";
import { startAdding } from "./views/adding.js";
import { startBanners } from "./views/banners.js";
import { startComposer } from "./views/composer.js";
import { startOwnList } from "./views/own-list.js";
import { startPanes } from "./views/panes.js";
import { startServedList } from "./views/served-list.js";
import { startTurns } from "./views/turns.js";
import { startViewer } from "./views/viewer.js";
import { startWelcome } from "./views/welcome.js";

startPanes();
startBanners();
startServedList();
startOwnList();
startAdding();
startWelcome();
startTurns();
startComposer();
startViewer();
connect();
