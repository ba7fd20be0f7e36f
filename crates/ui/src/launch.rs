//! The options with which the explorer starts.

use std::path::PathBuf;

use boustro_engine::{DataSource, Settings};
use boustro_ops::DeviceChoice;

use super::Link;

#[derive(Default)]
pub struct Launch {
    /// The bundled photos if there is none.
    pub data: Option<DataSource>,
    /// The column of captions in the results files among the data.
    pub results_column: Option<String>,
    pub model: Option<PathBuf>,
    pub link: Link,
    pub device: DeviceChoice,
    /// Runs to watch.
    pub runs: Vec<PathBuf>,
    /// Where the Train view proposes to put new ones.
    pub runs_folder: PathBuf,
    pub settings: Settings,
    /// Whether to start in presenter mode.
    pub is_presenting: bool,
    /// Whether someone is at the window, who is offered the tour unless the settings say that they were.
    pub may_offer_tour: bool,
    /// Whether they are offered a model for their first folder of photos.
    pub may_offer_model: bool,
}

#[cfg(not(target_arch = "wasm32"))]
impl Launch {
    /// Takes a server's data and model in place of the bundled ones, where none are named.
    pub fn on_server(mut self, capabilities: &boustro_engine::Capabilities) -> Self {
        let served = capabilities.server.as_ref().map(|server| server.model.clone());
        self.data =
            self.data.or(capabilities.published_data.as_ref().map(|_| DataSource::Published));
        self.model = self
            .model
            .or(served.filter(|it| it.as_os_str() != boustro_core::checkpoint::DEFAULT_MODEL));
        self
    }
}
