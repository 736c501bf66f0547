// A host for invert.cu. It is no module of the crate, which so needs no CUDA to build.
fn invert(module: &Arc<CudaModule>, stream: &CudaStream, data: &mut CudaSlice<u8>) -> Result<()> {
    let function = module.load_function("invert")?;
    let len = data.len();
    let config = LaunchConfig::for_num_elems(len as u32);
    unsafe { stream.launch_builder(&function).arg(data).arg(&len).launch(config) }?;
    Ok(())
}
