//! `shaders FOLDER FILE...` translates WGSL files to HLSL and to Metal's language, with the options
//! that wgpu uses for Boustro's kernels, and writes the results into the folder.

use std::{error::Error, fs, path::Path};

use naga::{
    Module,
    back::{hlsl, msl},
    proc::{BoundsCheckPolicies, BoundsCheckPolicy},
    valid::{Capabilities, ModuleInfo, ValidationFlags, Validator},
};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn to_hlsl(module: &Module, info: &ModuleInfo) -> Result<String> {
    let options = hlsl::Options {
        // The last that FXC knows.
        shader_model: hlsl::ShaderModel::V5_1,
        zero_initialize_workgroup_memory: false,
        force_loop_bounding: true,
        restrict_indexing: true,
        ..Default::default()
    };
    let mut source = String::new();
    let written =
        hlsl::Writer::new(&mut source, &options, &Default::default()).write(module, info, None)?;
    // naga renames a kernel whose name is a keyword.
    let name = written.entry_point_names.into_iter().next().ok_or("it has no kernel")??;
    Ok(format!("#define {name} main\n{source}"))
}

fn to_metal(module: &Module, info: &ModuleInfo) -> Result<String> {
    let policy = BoundsCheckPolicy::Restrict;
    let options = msl::Options {
        // That of macOS 11, the first for Apple's own processors.
        lang_version: (2, 3),
        zero_initialize_workgroup_memory: false,
        force_loop_bounding: true,
        bounds_check_policies: BoundsCheckPolicies {
            index: policy,
            buffer: policy,
            ..Default::default()
        },
        ..Default::default()
    };
    let (source, written) = msl::write_string(module, info, &options, &Default::default())?;
    written.entry_point_names.into_iter().next().ok_or("it has no kernel")??;
    Ok(source)
}

fn translate(file: &Path, folder: &Path) -> Result<()> {
    let wgsl = fs::read_to_string(file)?;
    let module = naga::front::wgsl::parse_str(&wgsl).map_err(|it| it.emit_to_string(&wgsl))?;
    // Boustro asks a device for no optional feature.
    let capabilities = Capabilities::SHADER_FLOAT16_IN_FLOAT32;
    let mut validator = Validator::new(ValidationFlags::all(), capabilities);
    let info = validator.validate(&module).map_err(|it| it.emit_to_string(&wgsl))?;
    let out = folder.join(file.file_name().ok_or("it is not a file")?);
    fs::write(out.with_extension("hlsl"), to_hlsl(&module, &info)?)?;
    Ok(fs::write(out.with_extension("metal"), to_metal(&module, &info)?)?)
}

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let (folder, files) = arguments.split_first().expect("usage: shaders FOLDER FILE...");
    for file in files {
        if let Err(error) = translate(file.as_ref(), folder.as_ref()) {
            eprintln!("error: {file}: {error}");
            std::process::exit(1);
        }
    }
}
