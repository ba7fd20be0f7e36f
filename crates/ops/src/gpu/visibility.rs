//! Which GPUs this process may use. A scheduler or a user grants them through variables such as
//! `CUDA_VISIBLE_DEVICES`. The makers' own libraries obey these, but Vulkan and DirectX 12 do not.

const NVIDIA: u32 = 0x10de;
/// The variables that grant GPUs, each with the PCI id of the maker that it is for.
const GRANTS: [(&str, u32); 4] = [
    ("CUDA_VISIBLE_DEVICES", NVIDIA),
    ("ROCR_VISIBLE_DEVICES", 0x1002),
    ("HIP_VISIBLE_DEVICES", 0x1002),
    ("ZE_AFFINITY_MASK", 0x8086),
];
/// The other variables that change which GPU is found.
const OTHER_VARIABLES: [&str; 6] = [
    "CUDA_DEVICE_ORDER",
    "SLURM_JOB_ID",
    "VK_DRIVER_FILES",
    "VK_ICD_FILENAMES",
    "WGPU_BACKEND",
    "WGPU_POWER_PREF",
];

fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}

/// The variables that decide which GPU is found, as `NAME=value`, for those that are set.
pub fn settings() -> Vec<String> {
    let names = GRANTS.into_iter().map(|(name, _)| name).chain(OTHER_VARIABLES);
    names.filter_map(|name| Some(format!("{name}={}", variable(name)?))).collect()
}

/// Whether this is a Slurm job that was given no GPU. It may still see those of the other jobs.
pub fn is_job_without_gpu() -> bool {
    variable("SLURM_JOB_ID").is_some() && GRANTS.iter().all(|(name, _)| variable(name).is_none())
}

#[cfg(feature = "wgpu")]
pub use adapters::is_granted;

#[cfg(feature = "wgpu")]
mod adapters {
    use wgpu::{AdapterInfo, Backend};

    use super::{GRANTS, NVIDIA, variable};

    /// Whether `adapter` may be used. `all` lists the machine's adapters.
    pub fn is_granted(adapter: &AdapterInfo, all: impl Fn() -> Vec<AdapterInfo>) -> bool {
        #[cfg(not(target_arch = "wasm32"))]
        let cuda_addresses = crate::gpu::cuda::pci_addresses;
        #[cfg(target_arch = "wasm32")]
        let cuda_addresses = Vec::new;
        is_granted_by(variable, cuda_addresses, adapter, all)
    }

    /// The variables number the GPUs in an order that wgpu does not know. So a GPU counts as granted
    /// only if it is its maker's only one, or if CUDA shows a GPU at the same PCI address.
    fn is_granted_by(
        variable: impl Fn(&str) -> Option<String>,
        cuda_addresses: impl Fn() -> Vec<String>,
        adapter: &AdapterInfo,
        all: impl Fn() -> Vec<AdapterInfo>,
    ) -> bool {
        let AdapterInfo { vendor, backend, .. } = *adapter;
        let is_alike = |other: &&AdapterInfo| (other.vendor, other.backend) == (vendor, backend);
        let is_only_one = || all().iter().filter(is_alike).count() == 1;
        // Through DirectX 12, wgpu gives identical cards the same address.
        let cuda_shows_it = || {
            (vendor, backend) == (NVIDIA, Backend::Vulkan)
                && cuda_addresses().contains(&adapter.device_pci_bus_id)
        };
        let grants = GRANTS.iter().filter(|(_, maker)| *maker == vendor);
        grants.filter_map(|(name, _)| variable(name)).all(|list| {
            (list.split(',').next().map(str::trim) == Some("0") && is_only_one()) || cuda_shows_it()
        })
    }

    #[test]
    fn only_the_gpus_that_the_variables_grant_are_used() {
        let adapter = |vendor, bus| AdapterInfo {
            vendor,
            device_pci_bus_id: format!("0000:{bus}:00.0"),
            ..AdapterInfo::new(wgpu::DeviceType::DiscreteGpu, Backend::Vulkan)
        };
        let all = [(NVIDIA, "1a"), (NVIDIA, "3b"), (0x1002, "5c"), (0x1002, "7d"), (0x8086, "01")]
            .map(|(vendor, bus)| adapter(vendor, bus));
        for (name, value, shown_by_cuda, expected) in [
            ("PATH", "", None, "1a 3b 5c 7d 01"),
            // Inside a job, GPU 0 can be any card.
            ("CUDA_VISIBLE_DEVICES", "0", Some("0000:3b:00.0"), "3b 5c 7d 01"),
            ("CUDA_VISIBLE_DEVICES", "", None, "5c 7d 01"),
            ("ROCR_VISIBLE_DEVICES", "0", None, "1a 3b 01"),
            ("ZE_AFFINITY_MASK", "0", None, "1a 3b 5c 7d 01"),
            ("ZE_AFFINITY_MASK", "1", None, "1a 3b 5c 7d"),
        ] {
            let variable = |asked: &str| (asked == name).then(|| value.to_owned());
            let addresses = || Vec::from_iter(shown_by_cuda.map(String::from));
            let granted =
                all.iter().filter(|it| is_granted_by(variable, addresses, it, || all.to_vec()));
            let buses = Vec::from_iter(granted.map(|it| &it.device_pci_bus_id[5..7]));
            assert_eq!(buses.join(" "), expected, "{name}={value}");
        }
    }
}
